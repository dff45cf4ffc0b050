"""The generators that the TimeVAE paper compares with, behind the same methods as `TimeVAE`.

All three take these options. Where defaults differ, they are those of TimeGAN, RCGAN and TForcing.

Parameters
----------
window_length : int
    The steps of a training window. By default 24, or the longest series if that is shorter.
max_steps : int
    Training steps: by default 30,000 for all three phases together, 20,000 and 10,000.
random_state : int
    Seeds training, and the stream that `generate` draws from.
pl_trainer_kwargs : dict
    Options for Lightning's `Trainer`. A GPU is used if there is one. The GANs take one device only.
cell : str
    ``"gru"`` or ``"lstm"``. On a CPU the second is faster, above all on small batches.
hidden_dim : int
    The size of each recurrent state: by default 24, 100, and four per component from 16 to 256.
n_rnn_layers : int
    The depth of each network. TimeGAN's supervisor has one layer fewer.
batch_size : int
    The windows in a training step.
learning_rate : float
    Of Adam. For TForcing it is the peak of a schedule that warms up and decays.
"""

from darts_timevae.models.baselines import RCGAN, TForcing, TimeGAN

__all__ = ["RCGAN", "TForcing", "TimeGAN"]
