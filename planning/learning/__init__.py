"""Learning from experience: Dyna, temporal differences and planning by sampling."""
