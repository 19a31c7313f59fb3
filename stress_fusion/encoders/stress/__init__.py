"""The encoders of the stress layer: physiology, and the inputs of the stress paper."""
