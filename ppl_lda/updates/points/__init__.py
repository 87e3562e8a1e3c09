"""SVI and EM for the sites that are not conjugate, which they hold at points."""
