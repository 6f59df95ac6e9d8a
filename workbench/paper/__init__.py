"""The paper's samplers: WGMA, multi-stage refinement, LMA and EM-GMA, with their schedules."""
