"""What runs inside a built neuro, around its author's code."""
