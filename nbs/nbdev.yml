project:
  output-dir: _docs

website:
  title: "ivpoly"
  site-url: "/"
  description: "Bounds on causal effects and mismeasured quantities, with finite-sample confidence intervals"
  repo-branch: main
  repo-url: ""

format-links:
  - html
  - format: commonmark
    text: Markdown
