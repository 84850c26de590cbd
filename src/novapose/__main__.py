from novapose.cli import main

main()
