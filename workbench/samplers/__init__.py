"""The samplers, their schedules, and the driver that runs them."""
