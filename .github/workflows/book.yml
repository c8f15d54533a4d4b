name: Test and publish

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: read
      pages: read
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
          cache: pip
          cache-dependency-path: constraints.txt
      - uses: quarto-dev/quarto-actions/setup@v2
        with:
          version: 1.9.38
      - uses: actions/cache@v6
        with:
          path: data/raw
          key: data-${{ hashFiles('data/checksums/*') }}
      - run: make data
      - run: bash .ci/run
      - if: github.ref == 'refs/heads/main'
        id: pages
        uses: actions/configure-pages@v6
      - if: github.ref == 'refs/heads/main'
        run: make report
        env:
          HELDOUT_SITE_URL: ${{ steps.pages.outputs.base_url }}
          HELDOUT_CODE_URL: ${{ github.server_url }}/${{ github.repository }}
      - if: github.ref == 'refs/heads/main'
        uses: actions/upload-pages-artifact@v5
        with:
          path: _book

  deploy:
    if: github.ref == 'refs/heads/main'
    needs: build
    runs-on: ubuntu-24.04
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
