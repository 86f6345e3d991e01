"""`PATCH /api/orders/ORDER/lines/LINE` saves the line, schedules its order and answers 202."""

from typing import Any

from django.shortcuts import get_object_or_404
from django.urls import path
from rest_framework import serializers
from rest_framework.response import Response
from rest_framework.views import APIView

from benchmarks.programs.recipe.models import Line
from benchmarks.programs.recipe.tasks import schedule


class LineSerializer(serializers.ModelSerializer):
    class Meta:
        model = Line
        exclude = ["order"]


class LineView(APIView):
    def patch(self, request: Any, order_id: int, line_id: int) -> Any:
        line = get_object_or_404(Line, pk=line_id, order_id=order_id, order__status="open")
        serializer = LineSerializer(line, data=request.data, partial=True)
        serializer.is_valid(raise_exception=True)
        serializer.save()
        schedule(order_id)
        return Response({"id": order_id}, status=202)


urlpatterns = [path("api/orders/<int:order_id>/lines/<int:line_id>", LineView.as_view())]
