from claimcube.cli import main

main()
