from oncofed.cli.app import main

main()
