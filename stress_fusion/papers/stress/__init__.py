"""The multimodal stress detector of Bara, Papakostas and Mihalcea (2020)."""
