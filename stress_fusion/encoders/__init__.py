"""One encoder per modality: samples in, one feature array per tick out."""
