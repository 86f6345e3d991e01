from decimal import Decimal

from books.derived import rating
from books.models import Book
from recalc.testing import settle


def test_reviews_are_averaged(db):
    book = Book.objects.create(title="Middlemarch")
    for stars in 5, 4, 4:
        book.reviews.create(stars=stars)
    assert rating.state(book) == "pending"

    settle()

    book.refresh_from_db()
    assert (rating.state(book), book.review_count, book.average) == ("current", 3, Decimal("4.33"))
