- id: krm-teardown-lint
  name: Check Helm's delete hooks
  description: Lints the delete hooks of the charts and manifests that changed.
  entry: krm-teardown lint
  language: rust
  files: \.(ya?ml|json|tpl|sh|bash)$|(^|/)\.?(templates|files|scripts|hooks)/
  types: [text]
  require_serial: true
- id: krm-teardown-chart
  name: Generate Helm's delete hooks
  description: Rewrites templates/teardown.yaml of each changed chart that has a teardown.yaml.
  entry: krm-teardown chart
  language: rust
  files: \.(ya?ml|json|tpl|sh|bash)$|(^|/)\.?(templates|files|scripts|hooks)/
  types: [text]
  require_serial: true
# These run the krm-teardown on the PATH, so that nobody needs Rust.
- id: krm-teardown-lint-system
  name: Check Helm's delete hooks
  description: Lints the delete hooks of the charts and manifests that changed.
  entry: krm-teardown lint
  language: system
  files: \.(ya?ml|json|tpl|sh|bash)$|(^|/)\.?(templates|files|scripts|hooks)/
  types: [text]
  require_serial: true
- id: krm-teardown-chart-system
  name: Generate Helm's delete hooks
  description: Rewrites templates/teardown.yaml of each changed chart that has a teardown.yaml.
  entry: krm-teardown chart
  language: system
  files: \.(ya?ml|json|tpl|sh|bash)$|(^|/)\.?(templates|files|scripts|hooks)/
  types: [text]
  require_serial: true
