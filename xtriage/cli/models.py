"""`xtriage models`."""

from __future__ import annotations

from typing import Annotated

import typer

from xtriage.cli.options import ModelName, RowsFormat


def command(
    name: Annotated[str | None, typer.Argument(help="Show the card of this bundled model or model file.")] = None,
    model: ModelName = None,
    form: RowsFormat = "table",
) -> None:
    """List the bundled models, or show one model's card.

    Example: xtriage models unsw-dt
    """
    from xtriage import api
    from xtriage.render.data import print_json
    from xtriage.render.models import print_card, print_list, write_cards

    result = api.models(name or model)
    if form == "json":
        print_json(result)
    elif form != "table":
        write_cards(result.models, form)
    elif name or model:
        print_card(result.models[0])
    else:
        print_list(result.models)
