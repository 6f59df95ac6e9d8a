# The site's navigation. The build fails if a page is missing here.
root: README
defaults:
  titlesonly: true
subtrees:
  - entries:
      - file: docs/install
  - caption: Your model
    entries:
      - file: docs/sampling
      - file: docs/parameters
      - file: docs/results
      - file: docs/exploring
      - file: docs/publishing
      - file: docs/best-fit
      - file: docs/integrations
      - file: docs/bilby
      - file: docs/cobaya
      - file: docs/warnings
      - file: docs/slow-likelihoods
      - file: docs/clusters
      - file: docs/resuming
      - file: docs/updating
      - file: docs/automatic
      - file: docs/peers
      - file: docs/performance
  - caption: The workbench
    entries:
      - file: docs/samplers
      - file: docs/problems
      - file: docs/baselines
      - file: docs/comparing
      - file: docs/own-data
      - file: docs/networks
      - file: docs/apps
      - {file: data/README, title: The bundled data}
  - caption: Notebooks
    entries:
      - file: docs/notebooks
        entries:
          - {file: notebooks/00_start_here, title: 00 Start here}
          - {file: notebooks/01_wgma, title: 01 WGMA}
          - {file: notebooks/02_acceleration, title: 02 Acceleration}
          - {file: notebooks/03_stabilisers, title: 03 Stabilisers}
          - {file: notebooks/04_mirror_descent, title: 04 Mirror descent}
          - {file: notebooks/05_multi_stage, title: 05 Multi-stage}
          - {file: notebooks/06_lma, title: 06 LMA}
          - {file: notebooks/07_em_gma, title: 07 EM-GMA}
          - {file: notebooks/10_trimodal, title: 10 Trimodal}
          - {file: notebooks/11_four_gaussians, title: 11 Four Gaussians}
          - {file: notebooks/12_moon, title: 12 Moon}
          - {file: notebooks/13_double_banana, title: 13 Double banana}
          - {file: notebooks/14_wave, title: 14 Wave}
          - {file: notebooks/15_funnel, title: 15 Funnel}
          - {file: notebooks/16_star_density, title: 16 Star}
          - {file: notebooks/20_iris, title: 20 Iris}
          - {file: notebooks/21_radon, title: 21 Radon}
          - {file: notebooks/22_pendulum, title: 22 Pendulum}
          - {file: notebooks/23_lotka_volterra, title: 23 Lotka-Volterra}
          - {file: notebooks/24_sir, title: 24 SIR}
          - {file: notebooks/25_dose_design, title: 25 Dose design}
          - {file: notebooks/26_sensor_network, title: 26 Sensor network}
          - {file: notebooks/27_lstm, title: 27 LSTM}
          - {file: notebooks/28_tinygpt_toy, title: 28 Toy language model}
          - {file: notebooks/29_tinygpt_holmes, title: 29 Holmes}
          - {file: notebooks/30_theory, title: 30 Theory}
          - {file: notebooks/31_related_work, title: 31 Related work}
          - {file: notebooks/32_discussion, title: 32 Discussion}
          - {file: notebooks/40_step_sizes, title: 40 Step sizes}
          - {file: notebooks/41_distances, title: 41 Distances}
          - {file: notebooks/42_stratified_sampling, title: 42 Stratified sampling}
          - {file: notebooks/50_planets, title: 50 Planets}
          - {file: notebooks/51_slow_model, title: 51 Slow model}
      - file: docs/scoreboard
  - caption: API
    entries:
      - file: docs/reference
        entries:
          - file: docs/api/workbench
          - file: docs/api/wb.schedules
          - glob: docs/api/workbench.*
      - file: docs/saved-format
  - caption: Contributing
    entries:
      - file: docs/contributing
      - file: docs/architecture
