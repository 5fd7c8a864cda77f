CONTEXT_NAMES: set[str] = set()


def add_context(table):
    return table
