"""What follows the encoders: CoDe, its ablations and the paper's baselines, behind one interface."""
