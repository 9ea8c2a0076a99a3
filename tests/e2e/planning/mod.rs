//! What keeps a model from planning badly: the checks on any plan, the planner for small models, and `ask`.

mod ask;
mod checks;
mod small;
