"""The driver that runs any sampler, the automatic sampler, and the searches that samplers share."""
