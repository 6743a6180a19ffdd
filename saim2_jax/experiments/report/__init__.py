"""From the results of sweeps to tables, figures and a page."""
