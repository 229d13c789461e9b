"""What dvc.yaml runs.

Python puts this file's folder first on its path. A queued experiment therefore imports its own
copy of tailfold, where an installed command would import the workspace's.
"""

from tailfold.stages import main

if __name__ == "__main__":
    main()
