"""``Model``, ``train``, ``load`` and ``evaluate``, which ``clm_lite`` exports."""
