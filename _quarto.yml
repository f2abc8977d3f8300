project:
  type: website
  output-dir: _docs
  resources: [assets/stix-two-math*, assets/search.js]

filters: [assets/pages.lua]

format:
  html:
    # The default theme and MathML load nothing from another host.
    theme: [default, assets/theme.scss]
    html-math-method: mathml
    css: assets/mathematics.css
    include-in-header: assets/search.html
    toc: true
    toc-expand: true
    code-tools: { source: false, toggle: true }
    grid: { sidebar-width: 280px, body-width: 940px, margin-width: 240px }

website:
  title: ivpoly
  favicon: assets/icon.svg
  page-navigation: true
  search: false
  sidebar:
    style: docked
    search: false
    collapse-level: 2
    contents:
      - { href: index.ipynb, text: Home }
      - guide/getting_started.ipynb
      - section: Tutorials
        contents:
          - { href: tutorials/vitamin_a.ipynb, text: "A trial with non-compliance" }
          - { href: tutorials/prevalence.ipynb, text: "An imperfect test" }
          - { href: tutorials/oregon.ipynb, text: "A mismeasured outcome" }
          - { href: tutorials/misclassification.ipynb, text: "A misclassified exposure" }
          - { href: tutorials/nhanes.ipynb, text: "A weighted survey" }
          - { href: tutorials/nhefs.ipynb, text: "An observational study" }
          - { href: tutorials/earnings.ipynb, text: "Earnings and selection (Lee bounds)" }
          - { href: tutorials/judges.ipynb, text: "An instrument with many values" }
          - { href: tutorials/varied_measurement.ipynb, text: "Randomised measurement (LP 5)" }
          - { href: tutorials/two_instruments.ipynb, text: "Two instruments (LP 6)" }
          - { href: tutorials/santa_clara.ipynb, text: "Uncertain test accuracy" }
          - { href: tutorials/two_tests.ipynb, text: "Two tests, no gold standard" }
      - section: How-to
        contents:
          - { href: guide/language.ipynb, text: "The language" }
          - guide/assumptions.ipynb
          - guide/methods.ipynb
          - guide/data.ipynb
          - guide/covariates.ipynb
          - guide/samples.ipynb
          - guide/recipes.ipynb
          - guide/which_interval.ipynb
          - guide/large_models.ipynb
          - guide/large_data.ipynb
          - guide/testing.ipynb
          - guide/incompatible.ipynb
          - guide/sensitivity.ipynb
          - guide/formulas.ipynb
          - guide/reporting.ipynb
      - section: Reference
        contents:
          - reference/index.ipynb
          - reference/model.ipynb
          - reference/results.ipynb
          - reference/check.ipynb
          - reference/sweep.ipynb
          - reference/formulas.ipynb
          - reference/targets.ipynb
          - reference/datasets.ipynb
          - reference/paper.ipynb
          - reference/errors.ipynb
      - section: About
        contents:
          - guide/paper.ipynb
          - guide/comparison.ipynb
          - guide/benchmarks.ipynb
          - guide/interval_study.ipynb
          - guide/large_sample_study.ipynb
          - guide/limits.ipynb
      - section: Internals
        contents:
          - section: Core
            contents:
              - api/core/errors.ipynb
              - api/core/formatting.ipynb
              - api/core/array_types.ipynb
              - api/core/deadline.ipynb
              - api/core/context.ipynb
              - api/core/interrupts.ipynb
              - api/core/interval_union.ipynb
              - api/core/options.ipynb
              - api/core/progress.ipynb
              - api/core/status.ipynb
              - api/core/tolerances.ipynb
              - api/core/validation.ipynb
              - api/core/limits.ipynb
              - api/core/symbols.ipynb
              - api/core/cache.ipynb
          - section: Data
            contents:
              - api/data/confidence_regions.ipynb
              - api/data/levels.ipynb
              - api/data/table.ipynb
              - api/data/frames.ipynb
              - api/data/diagnostics.ipynb
              - api/data/frequencies.ipynb
              - api/data/reader.ipynb
              - api/data/schema.ipynb
              - api/data/source.ipynb
              - api/data/design.ipynb
              - api/data/design_effects.ipynb
              - api/data/design_reader.ipynb
              - api/data/sample.ipynb
              - api/data/lazy_frames.ipynb
              - api/data/covariates.ipynb
              - api/data/continuous.ipynb
              - api/data/rounding.ipynb
          - section: Language
            contents:
              - api/language/syntax.ipynb
              - api/language/parser.ipynb
              - api/language/canonicalization.ipynb
              - api/language/scales.ipynb
              - api/language/evaluation.ipynb
              - api/language/odds_ratio.ipynb
              - api/language/grammar.ipynb
              - api/language/operator_chains.ipynb
          - section: Graphs
            contents:
              - api/graphs/parser.ipynb
              - api/graphs/mdag.ipynb
              - api/graphs/relaxation.ipynb
              - api/graphs/counterfactual_graph.ipynb
              - api/graphs/id_algorithm.ipynb
              - api/graphs/equality_constraints.ipynb
          - section: Optimization
            contents:
              - api/optimization/blocks.ipynb
              - api/optimization/component.ipynb
              - api/optimization/and_or_graph.ipynb
              - api/optimization/junction_tree.ipynb
              - api/optimization/cutset.ipynb
              - api/optimization/formulation.ipynb
              - api/optimization/type_space.ipynb
              - api/optimization/linear_program.ipynb
              - api/optimization/master_problem.ipynb
              - api/optimization/certificate.ipynb
              - api/optimization/pricing.ipynb
              - api/optimization/local_polytope.ipynb
              - api/optimization/completion.ipynb
              - api/optimization/column_generation.ipynb
              - api/optimization/range_problem.ipynb
              - api/optimization/objective_range.ipynb
              - api/optimization/fractional.ipynb
              - api/optimization/mccormick.ipynb
              - api/optimization/range_solver.ipynb
              - api/optimization/double_description.ipynb
              - api/optimization/polyhedral_projection.ipynb
              - api/optimization/likelihood.ipynb
              - api/optimization/risk_polygon.ipynb
              - api/optimization/backends/glop.ipynb
              - api/optimization/backends/cpsat.ipynb
              - api/optimization/backends/scip.ipynb
              - api/optimization/backends/network_flow.ipynb
              - api/optimization/threshold_coupling.ipynb
              - api/optimization/marginal_flow.ipynb
              - api/optimization/connected_rows.ipynb
              - api/optimization/optimal_basis.ipynb
          - section: Compiler
            contents:
              - api/compiler/specification.ipynb
              - api/compiler/assumptions.ipynb
              - api/compiler/bins.ipynb
              - api/compiler/partition.ipynb
              - api/compiler/block_assignment.ipynb
              - api/compiler/program.ipynb
              - api/compiler/instance.ipynb
              - api/compiler/arm_probs.ipynb
              - api/compiler/data_constraints.ipynb
              - api/compiler/expectations.ipynb
              - api/compiler/assembly.ipynb
              - api/compiler/polynomial.ipynb
              - api/compiler/error_rates.ipynb
              - api/compiler/sources.ipynb
              - api/compiler/confounding.ipynb
              - api/compiler/definition.ipynb
              - api/compiler/instrument_independence.ipynb
              - api/compiler/missingness.ipynb
              - api/compiler/continuous_query.ipynb
          - section: Identification
            contents:
              - api/identification/binary_chain.ipynb
              - api/identification/chain_target.ipynb
              - api/identification/restoration.ipynb
              - api/identification/global_bounds.ipynb
              - api/identification/pipeline.ipynb
              - api/identification/explanation.ipynb
              - api/identification/witness.ipynb
              - api/identification/breakdown.ipynb
              - api/identification/evidence.ipynb
              - api/identification/global_method.ipynb
              - api/identification/linear_method.ipynb
              - api/identification/problem.ipynb
              - api/identification/refinements.ipynb
              - api/identification/region_range.ipynb
              - api/identification/solution.ipynb
              - api/identification/weaker_models.ipynb
              - api/identification/linear_formula.ipynb
              - api/identification/problem_builder.ipynb
              - api/identification/parametric_program.ipynb
              - api/identification/symbolic_bounds.ipynb
              - api/identification/formula_bounds.ipynb
              - api/identification/id_formula.ipynb
              - api/identification/id_method.ipynb
              - api/identification/sample_reader.ipynb
              - api/identification/assumption_range.ipynb
              - api/identification/maximum_likelihood.ipynb
              - api/identification/nearest_region.ipynb
              - api/identification/sample_projection.ipynb
              - api/identification/ignorable_selection.ipynb
              - api/identification/positivity.ipynb
              - api/identification/odds_ratio_bounds.ipynb
              - api/identification/covariate_options.ipynb
              - api/identification/continuous_bounds.ipynb
              - api/identification/discretization.ipynb
              - api/identification/quantile_bounds.ipynb
              - api/identification/small_arms.ipynb
              - api/identification/parameter_grid.ipynb
              - api/identification/tail_analysis.ipynb
              - api/identification/tail_slope.ipynb
          - section: Inference
            contents:
              - api/inference/intervals.ipynb
              - api/inference/interval_request.ipynb
              - api/inference/interval_methods.ipynb
              - api/inference/interval_result.ipynb
              - api/inference/guarantee.ipynb
              - api/inference/specification_test.ipynb
              - api/inference/projection.ipynb
              - api/inference/sample_splitting.ipynb
              - api/inference/supermartingale.ipynb
              - api/inference/betting.ipynb
              - api/inference/dual_bounds.ipynb
              - api/inference/design_region.ipynb
              - api/inference/dual_learning.ipynb
              - api/inference/folds.ipynb
              - api/inference/linearization.ipynb
              - api/inference/normal.ipynb
              - api/inference/sandwich.ipynb
              - api/inference/estimate.ipynb
              - api/inference/hypergeometric.ipynb
              - api/inference/proportion_tests.ipynb
              - api/inference/verma_test.ipynb
              - api/inference/box_test.ipynb
              - api/inference/equality_test.ipynb
              - api/inference/inequality_test.ipynb
              - api/inference/pairwise_inequalities.ipynb
              - api/inference/sample_agreement.ipynb
              - api/inference/formula_interval.ipynb
              - api/inference/missing_patterns.ipynb
              - api/inference/odds_ratio_interval.ipynb
              - api/inference/betting_plan.ipynb
              - api/inference/endpoint_test.ipynb
              - api/inference/shrinkage.ipynb
              - api/inference/target_deviation.ipynb
              - api/inference/conditional_program.ipynb
              - api/inference/covariate_bounds.ipynb
              - api/inference/default_learner.ipynb
              - api/inference/propensity.ipynb
              - api/inference/unit_predictions.ipynb
              - api/inference/unit_scores.ipynb
              - api/inference/continuous_interval.ipynb
              - api/inference/covariate_problem.ipynb
              - api/inference/adjusted_table.ipynb
              - api/inference/sweep_solver.ipynb
              - api/inference/tangent_program.ipynb
              - api/inference/adaptive_logistic.ipynb
              - api/inference/learner_terms.ipynb
              - api/inference/stable_duals.ipynb
              - api/inference/dual_search.ipynb
              - api/inference/intersection_bound.ipynb
              - api/inference/cross_fitting.ipynb
              - api/inference/dual_scores.ipynb
          - section: Reporting
            contents:
              - api/reporting/summary.ipynb
              - api/reporting/latex.ipynb
              - api/reporting/json_file.ipynb
              - api/reporting/sample_records.ipynb
              - api/reporting/file_format.ipynb
              - api/reporting/stored_result.ipynb
              - api/reporting/problem_rows.ipynb
          - section: Plotting
            contents:
              - api/plotting/graph.ipynb
              - api/plotting/forest.ipynb
              - api/plotting/sensitivity.ipynb
              - api/plotting/graph_layout.ipynb
          - api/model.ipynb
          - api/results.ipynb
          - api/sweep.ipynb
          - api/comparison.ipynb
          - api/serialization.ipynb
          - api/formulas.ipynb
          - api/targets.ipynb
          - api/datasets.ipynb
          - api/examples.ipynb
          - api/showdoc.ipynb
          - api/reference_entries.ipynb
