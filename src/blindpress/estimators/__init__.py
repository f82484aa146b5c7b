"""scikit-learn estimators over blindpress.sparse."""
