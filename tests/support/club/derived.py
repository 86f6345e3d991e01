from django.db.models import Case, Count, OuterRef, Q, Subquery, When
from django.db.models.functions import Coalesce

import recalc
from tests.support.club.models import Guest, Member, Tariff


@recalc.derived(Member, fields=["dues", "dearest"], depends_on=["places__team__fee"])
def dues(member):
    teams = sorted((place.team for place in member.places.all()), key=lambda team: -team.fee)
    return {"dues": sum(team.fee for team in teams), "dearest": next(iter(teams), None)}


@recalc.derived(
    Guest, fields=["circle"], depends_on=["friends__dues", "sponsor__sponsored__name", "teams__fee"]
)
def circle(member):
    peers = member.sponsor.sponsored.all() if member.sponsor else []
    owed = sum(friend.dues for friend in member.friends.all())
    return {"circle": {"owed": owed, "peers": sorted(peer.name for peer in peers)}}


keen = Count("friends", filter=Q(friends__name__contains="100%"))
recalc.annotated(
    Member, name="keen", keen_friends=Case(When(name__startswith="%", then=0), default=keen)
)

fees = Tariff.objects.filter(code=OuterRef("name")).values("fee")
recalc.annotated(
    Member, name="top", top_fee=Coalesce(Subquery(fees), 0), depends_on=[recalc.Lookup(Tariff)]
)
