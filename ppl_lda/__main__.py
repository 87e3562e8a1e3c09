from ppl_lda.cli import main

main()
