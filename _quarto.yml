project:
  type: book
  output-dir: _book
  resources:
    - notebooks/*.ipynb
    - CITATION.cff

book:
  title: Held Out
  search: {collapse-after: 4, limit: 30}
  page-navigation: true
  page-footer:
    center: >-
      Code: MIT. Results made from OONI's data (© OONI): CC BY-NC-SA 4.0.
      Counts of Tor users: the Tor Project, CC0.
      This site sets no cookie and contacts no other host.
  chapters:
    - index.qmd
    - notebooks/panel.ipynb
    - notebooks/baseline.ipynb
    - notebooks/pooling.ipynb
    - notebooks/zero_shot.ipynb
    - notebooks/ssl.ipynb
    - notebooks/labels.ipynb
    - notebooks/tail.ipynb
    - notebooks/events.ipynb
  appendices:
    - notebooks/claims.ipynb
    - notebooks/countries.ipynb
    - references.qmd

# Whom references.qmd credits. `heldout report` replaces this and the footer for its own study.
heldout:
  sources: {ooni: true, tor: true, stop: true, regimes: true}

lang: en-GB
language:
  search-matching-documents-text: found
  search-more-match-text: more match on this page
  search-more-matches-text: more matches on this page
bibliography: site/references.bib
filters:
  - site/book.lua
  # Quarto drops the attributes of cells that are set any earlier.
  - {path: site/tables.lua, at: post-quarto}
  - site/pages.lua

format:
  html:
    theme:
      light: [default, site/theme.scss, site/book.scss, site/light.scss]
      dark: [default, site/theme.scss, site/book.scss, site/dark.scss]
    respect-user-color-scheme: true
    syntax-highlighting: a11y
    include-in-header: site/head.html
    code-fold: true
    code-overflow: wrap
    html-math-method: mathml
    tbl-colwidths: false
    tbl-cap-location: top
    number-depth: 1
    toc-depth: 2
    toc-title: On this page
    notebook-links: false
    link-external-icon: false
    grid:
      body-width: 900px
      sidebar-width: 220px
      margin-width: 180px
