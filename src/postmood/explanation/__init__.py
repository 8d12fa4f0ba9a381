"""Why a post got its label: LIME, and what the network itself can tell."""
