//! Nothing of the user's is removed, and no input blows up.
