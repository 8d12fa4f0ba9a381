from postmood.cli import main

main()
