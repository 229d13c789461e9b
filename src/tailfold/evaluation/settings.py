"""The `submission` section of params.yaml."""

from tailfold.params import Name

# The name of a task's zip and of the folder in it, where that is not the task's own name.
Submission = dict[str, Name]
