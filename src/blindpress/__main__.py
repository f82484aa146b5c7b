import sys

from blindpress.cli import main

sys.exit(main())
