//! Projects, plans, intervals, state and the adapter interface of sqlweir.
