from zhcap.cli.app import main

main()
