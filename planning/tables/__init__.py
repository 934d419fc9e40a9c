"""Ways into and out of an MDP's table: walking a model, files and other libraries."""
