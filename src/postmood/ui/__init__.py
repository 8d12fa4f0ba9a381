"""A local page to try postmood on."""
