"""The networks, encoders and methods of the two papers. The default model needs none of them."""
