title: "spacy-bert-crf"
description: >-
  Train a BERT + BiLSTM + CRF entity recogniser. Overrides need the project directory:
  `spacy project run all . --vars.train my.jsonl --vars.dataset mine`.

vars:
  # sample, msra, people_daily, resume, weibo, cluener, cmeee, ecommerce, uner_zh or wnut17.
  # With `train` set, it only names the output directories.
  dataset: "sample"
  # Contains a directory for each dataset. Missing files are downloaded.
  data_dir: "data"
  # Your own files. Dev and test are split off train when they are not given.
  # Write a Windows path in single quotes: 'C:\data\train.txt'.
  train: ""
  dev: ""
  test: ""
  encoding: ""
  # A file in configs/.
  config: "bert_bilstm_crf"
  # 0 keeps the config's value.
  epochs: 0
  lang: "auto"
  transformer: "auto"
  gpu_id: -1
  # For `compare`, the baseline first, separated by commas or spaces.
  systems: "bert_bilstm_crf,bert_cnn_crf,bert_crf,bert_softmax,bert_memm,bilstm_crf,taglm,hmm"
  # For `optimize` and `distill`: unlabelled text, in any format that `tag` reads.
  raw: ""
  # For `package`.
  model: "model-fast"
  name: "ner_crf"
  version: "auto"

workflows:
  all: [convert, train, optimize, evaluate]
  compare: [convert, systems]

# `spacy project run` splits each `python -m spacy_bert_crf` line before it substitutes the
# variables, so they need no quotation marks.
commands:
  # It checks its inputs itself, since they depend on the variables.
  - name: convert
    help: "Read the corpus, and write train, dev and test."
    no_skip: true
    script:
      - >-
        python -m spacy_bert_crf fetch corpus/${vars.dataset} --dataset=${vars.dataset}
        --data-dir=${vars.data_dir} --train=${vars.train} --dev=${vars.dev}
        --test=${vars.test} --lang=${vars.lang} --encoding=${vars.encoding}
    outputs:
      - "corpus/${vars.dataset}"

  - name: train
    help: "Train and calibrate model-best. An interrupted run resumes."
    script:
      - >-
        python -m spacy_bert_crf train configs/${vars.config}.cfg
        --output=training/${vars.dataset}/${vars.config} --corpus=corpus/${vars.dataset}
        --transformer=${vars.transformer} --epochs=${vars.epochs} --gpu-id=${vars.gpu_id}
    deps:
      - "configs/${vars.config}.cfg"
      - "corpus/${vars.dataset}/corpus.json"
      - "corpus/${vars.dataset}/train.spacy"
      - "corpus/${vars.dataset}/dev.spacy"
    outputs:
      - "training/${vars.dataset}/${vars.config}/model-best"

  - name: optimize
    help: "Write model-fast, with int8 weights and early exits."
    script:
      - >-
        python -m spacy_bert_crf optimize training/${vars.dataset}/${vars.config}/model-best
        training/${vars.dataset}/${vars.config}/model-fast
        --dev=corpus/${vars.dataset}/dev.spacy --raw=${vars.raw}
    deps:
      - "training/${vars.dataset}/${vars.config}/model-best"
      - "corpus/${vars.dataset}/dev.spacy"
    outputs:
      - "training/${vars.dataset}/${vars.config}/model-fast"

  - name: evaluate
    help: "Score model-best on test, and write metrics.json and report.html."
    script:
      - >-
        python -m spacy_bert_crf evaluate training/${vars.dataset}/${vars.config}/model-best
        corpus/${vars.dataset}/test.spacy --train=corpus/${vars.dataset}/train.spacy
        --output=training/${vars.dataset}/${vars.config}/metrics.json
        --html=training/${vars.dataset}/${vars.config}/report.html
        --examples=5 --gpu-id=${vars.gpu_id}
    deps:
      - "training/${vars.dataset}/${vars.config}/model-best"
      - "corpus/${vars.dataset}/test.spacy"
    outputs:
      - "training/${vars.dataset}/${vars.config}/metrics.json"
      - "training/${vars.dataset}/${vars.config}/report.html"

  # It skips an up-to-date student itself, since an empty `raw` cannot be listed in `deps`.
  - name: distill
    help: "Write model-small, a student of model-best, and model-small-fast, its int8 copy."
    no_skip: true
    script:
      - >-
        python -m spacy_bert_crf distill training/${vars.dataset}/${vars.config}/model-best
        training/${vars.dataset}/${vars.config}/model-small
        --train=corpus/${vars.dataset}/train.spacy --dev=corpus/${vars.dataset}/dev.spacy
        --raw=${vars.raw} --gpu-id=${vars.gpu_id}
      - >-
        python -m spacy_bert_crf optimize training/${vars.dataset}/${vars.config}/model-small
        training/${vars.dataset}/${vars.config}/model-small-fast
        --dev=corpus/${vars.dataset}/dev.spacy
    outputs:
      - "training/${vars.dataset}/${vars.config}/model-small"
      - "training/${vars.dataset}/${vars.config}/model-small-fast"

  # It skips each finished system itself.
  - name: systems
    help: "Train each of `systems`, and compare them on test."
    no_skip: true
    script:
      - >-
        python -m spacy_bert_crf systems ${vars.systems} --corpus=corpus/${vars.dataset}
        --output=training/${vars.dataset} --transformer=${vars.transformer}
        --epochs=${vars.epochs} --gpu-id=${vars.gpu_id}
    outputs:
      - "training/${vars.dataset}/compare.json"

  - name: package
    help: "Write the pipeline as an installable wheel in packages/."
    script:
      - >-
        python -m spacy_bert_crf package training/${vars.dataset}/${vars.config}/${vars.model}
        packages --name=${vars.name} --version=${vars.version}
    deps:
      - "training/${vars.dataset}/${vars.config}/${vars.model}"
    outputs:
      - "packages"
