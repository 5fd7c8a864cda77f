"""Why a model gave a verdict."""
