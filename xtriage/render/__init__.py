"""Result objects to terminal text, JSON, CSV, HTML and plots."""
