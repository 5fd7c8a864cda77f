"""Result objects to pictures, a module a command."""
