import numpy as np
from scipy import special
from scipy.stats import qmc

from limitlab.averaging import points


def test_direction_numbers_are_scipys():
    size = len(points.JOE_KUO) + 1
    sequence = qmc.Sobol(size, scramble=False).random_base2(points.MAX_LEVEL)
    # In Gray-code order, point 2^(j+1) − 1 is direction number j.
    expected = sequence[2 ** np.arange(1, points.MAX_LEVEL + 1) - 1].T * 2**points.BITS
    assert (points.directions(size) == expected).all()


def test_every_coordinate_of_every_replicate_is_stratified():
    cube = special.ndtr(points.normal_points(300, 64)).reshape(points.REPLICATES, 64, 300)
    assert (np.sort((64 * cube).astype(int), axis=1) == np.arange(64)[:, None]).all()
    assert len(np.unique(cube[:, :, 0])) == 64 * points.REPLICATES
