from .converting import flows as flows
from .evaluating import evaluate as evaluate
from .explaining import explain as explain
from .fitting import train as train
from .listing_models import models as models
from .scanning import scan as scan
from .listing_flows import flow_rows as flow_rows
