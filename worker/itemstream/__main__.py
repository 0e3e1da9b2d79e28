import sys

from itemstream.cli.main import main

sys.exit(main())
