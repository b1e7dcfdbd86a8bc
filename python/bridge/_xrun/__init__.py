"""xrun's bridge: what runs inside each Python of a job.

Every such Python pays for the imports of `start`, so it and the modules that it needs have none
that Python has not loaded already. The others are loaded once the script imports their package.
"""
