"""All that puts several runs in one worker, for `--together` and `--capture`.

The rest of the package uses it through `Sharing`, which chooses a pool, and `serving.Server`, which
gives each run a `Host`.
"""
