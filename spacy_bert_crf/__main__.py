from spacy_bert_crf.cli import main

if __name__ == "__main__":
    main()
