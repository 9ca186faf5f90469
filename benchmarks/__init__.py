"""Speed, as ratios within one run. `make bench` runs these against an installed wheel."""
