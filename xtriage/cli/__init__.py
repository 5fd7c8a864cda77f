"""One small module a command: options in, `api`, `render`."""
