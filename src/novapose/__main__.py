from novapose.app.cli import main

main()
