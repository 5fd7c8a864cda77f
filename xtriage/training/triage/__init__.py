"""Training the `triage` model from labelled captures, and scoring it with whole sources left out."""
