from oncue_tools.cli.main import main

main()
