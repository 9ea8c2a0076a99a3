import unittest
from unittest import mock

import totals


class Totals(unittest.TestCase):
    def test_a_region_is_added_up(self):
        with mock.patch.object(totals, "Total", lambda *item: item):
            self.assertEqual(totals.by_region([{"region": "a", "amount": "2"}] * 2), [("a", 4)])
        print("checked")
