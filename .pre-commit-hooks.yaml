- id: sqlweir-format
  name: sqlweir format
  description: Lay out the SQL of models and audits
  entry: sqlweir format
  language: system
  files: (^|/)(models|audits)/.*\.sql$
  require_serial: true

- id: sqlweir-format-check
  name: sqlweir format --check
  description: Fail if a model or an audit is not formatted
  entry: sqlweir format --check
  language: system
  files: (^|/)(models|audits)/.*\.sql$
  require_serial: true
