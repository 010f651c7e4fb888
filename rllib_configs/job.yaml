# The runtime environment of a job: ray job submit --runtime-env "$(predprey job-file)" -- predprey ...

# The folder that you submit from is uploaded, so jobs can read your configs, models and policies.
working_dir: .
excludes: [".git", ".venv*", "runs"]

env_vars:
  PYTHONUNBUFFERED: "1"

# The nodes are expected to have predprey-env[train]. To have Ray install it, copy this file and add:
# pip: ["predprey-env[train] @ git+URL"]
