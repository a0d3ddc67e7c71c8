"""The component: targets in, annotations out."""
